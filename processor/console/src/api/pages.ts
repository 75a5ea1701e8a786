import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { callUnaryMethod } from "@connectrpc/connect-query";
import { useInfiniteQuery } from "@tanstack/react-query";
import { transport } from "./client.ts";

export interface Loadable<T> {
  readonly data: T | undefined;
  readonly error: Error | null;
  refetch(): unknown;
}

export interface Pages<Row> extends Loadable<Row[]> {
  readonly hasNextPage: boolean;
  readonly isFetchingNextPage: boolean;
  fetchNextPage(): unknown;
}

/** A list that grows by a page at a time. Only its first page is kept fresh. */
export function usePages<I extends DescMessage, O extends DescMessage, Row>(
  method: DescMethodUnary<I, O>,
  input: MessageInitShape<I>,
  rowsOf: (page: MessageShape<O>) => Row[],
  { refetchInterval }: { refetchInterval?: number } = {},
): Pages<Row> {
  const key = JSON.stringify(input, (_, value: unknown) => (typeof value === "bigint" ? String(value) : value));
  return useInfiniteQuery({
    queryKey: [method.parent.name, method.name, key],
    queryFn: ({ pageParam, signal }) =>
      callUnaryMethod(transport, method, { ...input, pageToken: pageParam }, { signal }),
    initialPageParam: "",
    getNextPageParam: (page) => ("nextPageToken" in page && String(page.nextPageToken)) || undefined,
    select: ({ pages }) => pages.flatMap(rowsOf),
    refetchInterval: ({ state }) => (state.data?.pages.length ?? 0) <= 1 && refetchInterval,
  });
}
