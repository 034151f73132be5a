/** A date with an optional time. One `datetime-local` field would show a date alone, and give no value for it. */
import { type ReactNode, type SyntheticEvent, useState } from "react";
import { fromField, shownZone, toField } from "../app/time.js";
import { t } from "../app/words.js";
import { Text } from "./fields.js";

const isDay = (value: string): boolean => /^\d{4,}-\d\d-\d\d$/.test(value);

/** The first or last instant of a value. A day is one in the zone shown. */
export function instantOf(value: string | undefined, end: "first" | "last"): string | undefined {
  if (!value || !isDay(value)) return value;
  return fromField(`${value}T${end === "first" ? "00:00" : "23:59:59.999"}`) ?? value;
}

type Parts = [day?: string, time?: string];

const valueOf = ([day, time]: Parts): string | undefined => (day && time ? fromField(`${day}T${time}`) : day);

const partsOf = (value = ""): Parts =>
  isDay(value) ? [value] : (toField(value).replace(/:00$/, "").split("T") as Parts);

interface Props {
  label: string;
  /** A date, or an ISO time. */
  value: string | undefined;
  onChange: (value: string | undefined) => void;
}

/** While it shows something that its value leaves out, it says so. */
export function DayOrTime({ label, value, onChange }: Props): ReactNode {
  // A year passes through 0002 and 0020 as it is typed, and the fields must not be rewritten meanwhile.
  const [typed, setTyped] = useState<Parts>([]);
  const [day, time] = valueOf(typed) === value ? typed : partsOf(value);
  const change = (parts: Parts): void => {
    setTyped(parts);
    onChange(valueOf(parts));
  };
  // A field that is half filled in has no value, and tells of no change.
  const [isHalfFilled, setHalfFilled] = useState(false);
  const check = ({ currentTarget }: SyntheticEvent): void =>
    setHalfFilled([...currentTarget.querySelectorAll("input")].some((input) => input.validity.badInput));
  return (
    <div className="moment" onKeyUp={check} onBlur={check} onChange={check}>
      <Text type="date" label={`${label} (${shownZone()})`} value={day} onChange={(text) => change([text, time])} />
      <Text
        type="time"
        label={t("Time", "时间")}
        aria-label={t(`${label}: time`, `${label}：时间`)}
        value={time}
        onChange={(text) => change([day, text])}
      />
      {(isHalfFilled || (time && !day)) && (
        <small className="bad toned" role="alert">
          {day
            ? t("The time is incomplete, so the whole day counts.", "时间不完整，因此按全天计算。")
            : t("The date is incomplete, so it does not apply.", "日期不完整，因此没有生效。")}
        </small>
      )}
    </div>
  );
}
