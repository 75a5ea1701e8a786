import { z } from "zod";
import type { IdentitySettings } from "../config/sections/identity.ts";

/** Both of the gateway's addresses say here how `sluice login` is to sign in. */
export const LOGIN_PATH = "/.well-known/sluice-login";

export const loginOffer = z.object({
  issuer: z.string(),
  clientId: z.string(),
  scopes: z.array(z.string()),
  token: z.enum(["id", "access"]),
});
export type LoginOffer = z.output<typeof loginOffer>;

export function loginOfferOf(settings: IdentitySettings | undefined): LoginOffer | undefined {
  const login = settings?.login;
  const issuer = login && settings.issuers[login.issuer];
  return issuer && { ...login, issuer: issuer.url };
}

export function adminLoginOfferOf(settings: IdentitySettings | undefined): LoginOffer | undefined {
  const signIn = settings?.signIn;
  const issuer = signIn && settings.issuers[signIn.issuer];
  if (!issuer || signIn.cliClientId === undefined) return undefined;
  const scopes = [...new Set([...signIn.scopes, "offline_access"])];
  return { issuer: issuer.url, clientId: signIn.cliClientId, scopes, token: "id" };
}
