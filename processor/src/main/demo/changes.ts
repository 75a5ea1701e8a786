/** What the sample company's people have done through the admin API, so that history, audit and approvals show something. */
import { createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { AccessService } from "../../gen/sluice/admin/v1/access_pb.ts";
import { KeyService } from "../../gen/sluice/admin/v1/keys_pb.ts";
import { SettingsService } from "../../gen/sluice/admin/v1/settings_pb.ts";

export async function makeSampleChanges(baseUrl: string, token: string): Promise<void> {
  const signIn: Interceptor = (next) => (request) => {
    request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
  const transport = createConnectTransport({ baseUrl, httpVersion: "1.1", interceptors: [signIn] });
  const settings = createClient(SettingsService, transport);
  const putApp = (usd: number, reason: string): Promise<unknown> =>
    settings.putEntry({
      kind: "app",
      name: "sample-research/notebook",
      settings: { models: ["fast", "chat-default"], budget: { usd, per: "month", atLimit: "block" } },
      reason,
    });

  await putApp(50, "Sample: a trial of notebooks");
  await createClient(KeyService, transport).issueKey({
    team: "sample-research",
    app: "notebook",
    settings: { label: "Sample trial key", environment: "staging" },
    expiresIn: "30d",
  });
  await createClient(AccessService, transport).createToken({ name: "sample-finance", grants: [{ role: "finance" }] });
  await putApp(200, "Sample: the trial went well");
}
