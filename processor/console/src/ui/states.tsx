import { Code } from "@connectrpc/connect";
import { CircleAlert, Inbox, Lock, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { explain, hasCode } from "../api/client.ts";
import type { Loadable } from "../api/pages.ts";

export function Empty(props: { title: string; icon?: LucideIcon; children?: ReactNode }): ReactNode {
  const { title, icon: Icon = Inbox, children } = props;
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children && <div className="muted">{children}</div>}
    </div>
  );
}

export function Problem({ error, retry }: { error: unknown; retry?: () => unknown }): ReactNode {
  const denied = hasCode(error, Code.PermissionDenied);
  return (
    <div role="alert">
      <Empty
        title={denied ? "Your role cannot see this" : "This could not be loaded"}
        icon={denied ? Lock : CircleAlert}
      >
        <p>{explain(error)}</p>
        {retry && !denied && (
          <button type="button" className="button" onClick={() => void retry()}>
            Try again
          </button>
        )}
      </Empty>
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span className="skeleton" />
      <span className="skeleton" />
      <span className="skeleton" />
    </div>
  );
}

/** What was loaded stays up when a refresh fails, marked as old. */
export function Loaded<T>({ query, children }: { query: Loadable<T>; children: (data: T) => ReactNode }): ReactNode {
  const { data, error } = query;
  if (data === undefined) return error ? <Problem error={error} retry={() => query.refetch()} /> : <Loading />;
  return (
    <>
      {error && <p className="stale">This may be out of date. {explain(error)}</p>}
      {children(data)}
    </>
  );
}
