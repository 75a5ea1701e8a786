import { type ComponentProps, type ReactNode, useId } from "react";

interface Labelled {
  readonly label: string;
  readonly hint?: string;
}

/** Each is a value and its label. */
export type Options = readonly (readonly [value: string, label: string])[];

export const asOptions = (values: readonly string[]): Options => values.map((value) => [value, value]);

export function Input({ label, hint, ...input }: Labelled & ComponentProps<"input">): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <input id={id} autoComplete="off" aria-describedby={hint && `${id}-hint`} {...input} />
      {hint && (
        <p id={`${id}-hint`} className="muted small">
          {hint}
        </p>
      )}
    </div>
  );
}

export function TextArea({ label, ...area }: Labelled & ComponentProps<"textarea">): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <textarea id={id} rows={5} {...area} />
    </div>
  );
}

export function Select({ options, ...select }: { options: Options } & ComponentProps<"select">): ReactNode {
  return (
    <select {...select}>
      {options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function Choice({ label, ...select }: Labelled & ComponentProps<typeof Select>): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <Select id={id} {...select} />
    </div>
  );
}

export function Reason(): ReactNode {
  return <Input label="Reason" name="reason" hint="Optional. It goes in the audit log." />;
}

export function Segments(props: {
  label: string;
  options: Options;
  value: string;
  onChange: (value: string) => void;
}): ReactNode {
  const name = useId();
  return (
    <div className="segments" role="radiogroup" aria-label={props.label}>
      {props.options.map(([value, label]) => (
        <label key={value}>
          <input type="radio" name={name} checked={value === props.value} onChange={() => props.onChange(value)} />
          {label}
        </label>
      ))}
    </div>
  );
}
