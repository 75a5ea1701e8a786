export const quotaFields = {};
export const providerQuotaFields = {};
export const teamQuotaFields = {};
export const appQuotaFields = {};
