export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** By nearest rank: always one of the values, or NaN if there is none. */
export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? Number.NaN;
}

export function median(values: number[]): number {
  return (
    (percentile(values, 50) -
      percentile(
        values.map((value) => -value),
        50,
      )) /
    2
  );
}
