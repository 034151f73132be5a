/** Labelled inputs. An empty one gives undefined, so that its key is left out of what is sent. */
import { type InputHTMLAttributes, type ReactNode, type TextareaHTMLAttributes, useId, useState } from "react";
import { readJson } from "../../src/model/json-reader.js";
import { fromField, shownZone, toField } from "../app/time.js";
import { errorText, t } from "../app/words.js";
import { useComplaint } from "./complaints.js";

interface FieldProps<T> {
  label: string;
  hint?: string;
  error?: string;
  value: T | undefined;
  onChange: (value: T | undefined) => void;
}

type Attributes = Omit<InputHTMLAttributes<HTMLInputElement>, "value" | "onChange">;
type Wiring = { id: string; "aria-describedby": string; "aria-invalid": boolean };

export function Field(
  props: Pick<FieldProps<never>, "label" | "hint" | "error"> & { children: (wiring: Wiring) => ReactNode },
): ReactNode {
  const id = useId();
  useComplaint(props.error);
  const note = props.error ? errorText(props.error) : props.hint;
  return (
    <div className="field">
      <label htmlFor={id}>{props.label}</label>
      {props.children({ id, "aria-describedby": `${id}-note`, "aria-invalid": Boolean(props.error) })}
      {note && (
        <small id={`${id}-note`} className={props.error && "bad"}>
          {note}
        </small>
      )}
    </div>
  );
}

export type TextProps = FieldProps<string> & Attributes & { suggestions?: readonly string[] };

export function Text({ label, hint, error, value, onChange, suggestions, ...attributes }: TextProps): ReactNode {
  const list = useId();
  return (
    <Field {...{ label, hint, error }}>
      {(wiring) => (
        <>
          <input
            autoComplete="off"
            spellCheck={false}
            list={suggestions && list}
            value={value ?? ""}
            onChange={({ target }) => onChange(target.value || undefined)}
            {...wiring}
            {...attributes}
          />
          {suggestions && (
            <datalist id={list}>
              {[...new Set(suggestions)].map((each) => (
                <option key={each} value={each} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

type LinesProps = FieldProps<string> &
  Omit<TextareaHTMLAttributes<HTMLTextAreaElement>, "value" | "onChange"> & {
    /** While there is one, the form cannot be sent. */
    fault?: string;
  };

export function Lines({ label, hint, error, fault, value, onChange, ...attributes }: LinesProps): ReactNode {
  return (
    <Field {...{ label, hint, error }}>
      {(wiring) => (
        <textarea
          ref={(element) => element?.setCustomValidity(fault ? errorText(fault) : "")}
          spellCheck={false}
          value={value ?? ""}
          onChange={({ target }) => onChange(target.value || undefined)}
          {...wiring}
          {...attributes}
        />
      )}
    </Field>
  );
}

export function Count({ value, onChange, ...rest }: FieldProps<number> & Attributes): ReactNode {
  return (
    <Text
      type="number"
      value={value?.toString()}
      onChange={(text) => onChange(text ? Number(text) : undefined)}
      {...rest}
    />
  );
}

/** An ISO time, entered in the zone that the page shows. */
export function Instant({ label, value, onChange, ...rest }: FieldProps<string> & Attributes): ReactNode {
  // A year passes through 0002 and 0020 as it is typed, and the field must not be rewritten meanwhile.
  const [typed, setTyped] = useState("");
  return (
    <Text
      type="datetime-local"
      step="any"
      label={`${label} (${shownZone()})`}
      value={fromField(typed) === value ? typed : toField(value)}
      onChange={(text = "") => {
        setTyped(text);
        onChange(fromField(text));
      }}
      {...rest}
    />
  );
}

/** Items with commas between. The text is kept apart from the value, or a comma just typed would vanish. */
export function List({ value, onChange, ...rest }: FieldProps<string[]> & Attributes): ReactNode {
  const [text, setText] = useState(value?.join(", "));
  const change = (typed: string | undefined): void => {
    setText(typed);
    const items = typed
      ?.split(/[,，、]/)
      .map((item) => item.trim())
      .filter(Boolean);
    onChange(items?.length ? items : undefined);
  };
  return <Text value={text} onChange={change} {...rest} />;
}

type SelectProps<T extends string> = Omit<FieldProps<T>, "onChange"> & {
  options: readonly T[] | Record<T, string>;
  onChange: (value: T) => void;
};

export function Select<T extends string>({ value, options, onChange, ...field }: SelectProps<T>): ReactNode {
  const pairs = (Array.isArray(options) ? options.map((each) => [each, each]) : Object.entries(options)) as [
    T,
    string,
  ][];
  return (
    <Field {...field}>
      {(wiring) => (
        <select value={value ?? ""} onChange={({ target }) => onChange(target.value as T)} {...wiring}>
          {pairs.map(([key, text]) => (
            <option key={key} value={key}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Check(props: {
  label: string;
  value: boolean | undefined;
  onChange: (on: boolean) => void;
  required?: boolean;
}): ReactNode {
  return (
    <label className="check">
      <input
        type="checkbox"
        required={props.required}
        checked={props.value ?? false}
        onChange={({ target }) => props.onChange(target.checked)}
      />
      {props.label}
    </label>
  );
}

/** Boxes that make up one value. */
export function Checks({ label, error, children }: { label: string; error?: string; children: ReactNode }): ReactNode {
  useComplaint(error);
  return (
    <fieldset aria-invalid={Boolean(error)} tabIndex={-1}>
      <legend>{label}</legend>
      {children}
      {error && <small className="bad toned">{errorText(error)}</small>}
    </fieldset>
  );
}

/** While its text is not JSON the form cannot be sent. */
export function JsonField<T>({ value, onChange, rows = 3, ...field }: FieldProps<T> & { rows?: number }): ReactNode {
  const [text, setText] = useState(JSON.stringify(value, null, 2) ?? "");
  const [fault, setFault] = useState<string>();
  const change = (target: HTMLTextAreaElement): void => {
    setText(target.value);
    try {
      onChange(target.value.trim() ? (readJson(target.value) as T) : undefined);
      target.setCustomValidity("");
    } catch (error) {
      const lead = error instanceof SyntaxError ? t("Not JSON: ", "不是有效的 JSON：") : "";
      target.setCustomValidity(lead + errorText((error as Error).message));
    }
    setFault(target.validationMessage || undefined);
  };
  return (
    <Field {...field} error={fault ?? field.error}>
      {(wiring) => (
        <textarea rows={rows} spellCheck={false} value={text} onChange={({ target }) => change(target)} {...wiring} />
      )}
    </Field>
  );
}
