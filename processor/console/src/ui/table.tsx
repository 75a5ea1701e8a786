import type { ReactNode } from "react";
import type { Pages } from "../api/pages.ts";
import { Loaded } from "./states.tsx";

export interface Column<Row> {
  readonly head: string;
  readonly cell: (row: Row) => ReactNode;
  /** A `number` and `actions` sit on the right, and `prose` wraps. */
  readonly kind?: "number" | "actions" | "prose";
  /** Left out on a narrow screen. */
  readonly minor?: boolean;
}

interface TableProps<Row> {
  readonly label: string;
  readonly columns: readonly (Column<Row> | false)[];
  readonly keyOf: (row: Row, index: number) => string | number;
  readonly empty?: ReactNode;
  readonly isCurrent?: (row: Row) => boolean;
}

export function Table<Row>(props: TableProps<Row> & { readonly rows: readonly Row[] }): ReactNode {
  const { label, rows, keyOf, empty, isCurrent } = props;
  if (rows.length === 0) return empty;
  const columns = props.columns.filter((column) => column !== false);
  const classOf = ({ kind, minor }: Column<Row>): string => [kind, minor && "minor"].filter(Boolean).join(" ");
  return (
    // It takes the focus, so that the keyboard can scroll it.
    <div className="table" role="group" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.head} scope="col" className={classOf(column)}>
                {column.kind === "actions" ? <span className="unseen">{column.head}</span> : column.head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf(row, index)} aria-current={isCurrent?.(row)}>
              {columns.map((column) => (
                <td key={column.head} className={classOf(column)} data-head={column.head}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function PagedTable<Row>({ pages, ...table }: TableProps<Row> & { readonly pages: Pages<Row> }): ReactNode {
  return (
    <>
      <Loaded query={pages}>{(rows) => <Table {...table} rows={rows} />}</Loaded>
      <More pages={pages} />
    </>
  );
}

export function More({ pages }: { pages: Pages<unknown> }): ReactNode {
  if (!pages.hasNextPage) return null;
  const more = (): void => {
    if (!pages.isFetchingNextPage) pages.fetchNextPage();
  };
  return (
    <footer className="card-foot">
      <button type="button" className="button quiet" onClick={more}>
        {pages.isFetchingNextPage ? "Loading…" : "Show more"}
      </button>
    </footer>
  );
}
