export const ledgerFields = {};
export const teamLedgerFields = {};
export const appLedgerFields = {};
