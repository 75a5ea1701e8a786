import type { ReactNode } from "react";
import { Bar, CartesianGrid, ComposedChart, Line, Tooltip, XAxis, YAxis } from "recharts";
import { bucketLabel } from "../lib/period.ts";

export interface Series {
  readonly name: string;
  readonly color: string;
  /** One for each bucket. */
  readonly values: readonly (number | undefined)[];
  readonly dashed?: boolean;
}

interface ChartProps {
  readonly label: string;
  readonly kind: "bars" | "lines";
  readonly buckets: readonly string[];
  readonly series: readonly Series[];
  readonly format: (value: number) => string;
  readonly axisFormat?: (value: number) => string;
  readonly tall?: boolean;
  readonly onPick?: (bucket: string) => void;
}

export const PALETTE = [1, 2, 3, 4, 5, 6].map((number) => `var(--series-${number})`);
export const REST = "var(--series-rest)";
export const colorAt = (index: number): string => PALETTE[index] ?? REST;

const AXIS = { tickLine: false, axisLine: false, tick: { fill: "var(--muted)", fontSize: 11 } };

export function Chart(props: ChartProps): ReactNode {
  const { label, kind, buckets, series, format, axisFormat = format, tall, onPick } = props;
  const data = buckets.map((bucket, index) => ({
    bucket,
    ...Object.fromEntries(series.map(({ values }, number) => [`series${number}`, values[index]])),
  }));
  return (
    <div className={onPick ? "chart pickable" : "chart"}>
      <ComposedChart
        responsive
        width="100%"
        height={tall ? 260 : 180}
        data={data}
        margin={{ top: 10, right: 12, bottom: 0, left: 0 }}
        aria-label={`${label}. The arrow keys read its values.`}
        onClick={({ activeLabel }) => typeof activeLabel === "string" && onPick?.(activeLabel)}
      >
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis {...AXIS} dataKey="bucket" minTickGap={32} tickFormatter={(name: string) => bucketLabel(name)} />
        <YAxis {...AXIS} width={56} tickCount={5} tickFormatter={(value: number) => axisFormat(value)} />
        <Tooltip
          isAnimationActive={false}
          cursor={{ stroke: "var(--line-strong)" }}
          content={({ label: at }) => <Reading {...{ series, format, buckets }} bucket={String(at)} />}
        />
        {series.map(({ color, dashed, values }, number) => {
          const shared = { dataKey: `series${number}`, isAnimationActive: false };
          if (kind === "bars") return <Bar key={number} {...shared} stackId="all" fill={color} maxBarSize={36} />;
          const dot = values.filter((value) => value !== undefined).length === 1;
          const strokeDasharray = dashed ? "4 4" : undefined;
          return <Line key={number} {...shared} {...{ dot, strokeDasharray }} stroke={color} strokeWidth={1.75} />;
        })}
      </ComposedChart>
      <ul className="legend">
        {series.map(({ name, color }, number) => (
          <li key={number}>
            <Swatch color={color} />
            <span className="clipped">{name}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}

export function Swatch({ color }: { color: string }): ReactNode {
  return <span className="swatch" style={{ background: color }} />;
}

function Reading(props: Pick<ChartProps, "series" | "format" | "buckets"> & { bucket: string }): ReactNode {
  const index = props.buckets.indexOf(props.bucket);
  if (index < 0) return null;
  return (
    <div className="reading" role="status">
      <strong>{bucketLabel(props.bucket, true)}</strong>
      {props.series.map(({ name, color, values: { [index]: value } }, number) =>
        value === undefined ? null : (
          <div key={number}>
            <Swatch color={color} />
            <span className="clipped">{name}</span>
            <b>{props.format(value)}</b>
          </div>
        ),
      )}
    </div>
  );
}
