import { type KeyboardEvent, type PointerEvent, type ReactNode, useState } from "react";
import { DAY, dayAndMinute } from "../app/time.js";
import { number, type Tone } from "../app/words.js";

export interface Series {
  label: string;
  tone: Tone | "accent";
  values: (number | null)[];
  /** Stands in for the values in the legend while no point is chosen. */
  summary: string;
}

interface ChartProps {
  title: string;
  times: string[];
  /** Stacked from the first up, unless `overlaid`: then each is drawn over the one before. */
  series: Series[];
  overlaid?: boolean;
  limit?: { label: string; value: number; drawn: boolean };
  format?: (value: number) => string;
}

const TIME_LABELS = 4;

/** An even, round number that is at least `value`, so that the middle line is a whole number too. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map((each) => each * unit).find((top) => top >= value && top % 2 === 0)!;
}

/** Bars over time. Pointing at one, or moving to it with the arrow keys, puts its values in the legend. */
export function Chart({ title, times, series, overlaid, limit, format = number }: ChartProps): ReactNode {
  const [chosen, choose] = useState<number>();
  const last = times.length - 1;
  const below = (layer: number, i: number): number =>
    overlaid ? 0 : series.slice(0, layer).reduce((sum, each) => sum + (each.values[i] ?? 0), 0);
  const tops = series.flatMap(({ values }, layer) => values.map((value, i) => below(layer, i) + (value ?? 0)));
  const top = roundUp(Math.max(limit?.drawn ? limit.value : 0, ...tops));
  const y = (value: number): number => 100 - (value / top) * 100;
  const bars = ({ values }: Series, layer: number): string =>
    values
      .map((value, i) => (value ? `M${i + 0.12} ${y(below(layer, i))}h.76v${Math.min(y(value) - 100, -1)}h-.76z` : ""))
      .join("");

  const within = (i: number): number => Math.max(0, Math.min(last, i));
  const point = ({ clientX, currentTarget }: PointerEvent): void => {
    const { left, width } = currentTarget.getBoundingClientRect();
    choose(within(Math.floor(((clientX - left) / width) * times.length)));
  };
  const step = ({ key }: KeyboardEvent): void => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by) choose(within(chosen === undefined ? last : chosen + by));
  };
  const manyDays = Date.parse(times[last]!) - Date.parse(times[0]!) > DAY;
  const valueOf = ({ values, summary }: Series): string =>
    chosen === undefined ? summary : typeof values[chosen] === "number" ? format(values[chosen]) : "–";

  return (
    <figure className="chart">
      <figcaption>
        <h2>{title}</h2>
        <span className="faint">{chosen !== undefined && times[chosen] && dayAndMinute(times[chosen])}</span>
        <span className="legend">
          {series.map((each) => (
            <span key={each.label} className={each.tone}>
              {each.label} <b>{valueOf(each)}</b>
            </span>
          ))}
          {limit && (
            <span className="limit">
              {limit.label} <b>{format(limit.value)}</b>
            </span>
          )}
        </span>
      </figcaption>
      <div className="scale" aria-hidden>
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>0</span>
      </div>
      <svg
        viewBox={`0 0 ${times.length} 100`}
        preserveAspectRatio="none"
        role="img"
        aria-label={title}
        tabIndex={0}
        onPointerMove={point}
        onKeyDown={step}
        onPointerLeave={() => choose(undefined)}
        onBlur={() => choose(undefined)}
      >
        <path className="grid" d={[0, 50, 100].map((at) => `M0 ${at}H${times.length}`).join("")} />
        {chosen !== undefined && <rect className="cursor" x={chosen} width={1} height={100} />}
        {series.map((each, layer) => (
          <path key={each.label} className={`bars ${each.tone}`} d={bars(each, layer)} />
        ))}
        {limit?.drawn && <path className="limit" d={`M0 ${y(limit.value)}H${times.length}`} />}
      </svg>
      <div className="axis" aria-hidden>
        {Array.from({ length: TIME_LABELS }, (_, i) => (
          <span key={i}>
            {dayAndMinute(times[Math.floor((i * times.length) / TIME_LABELS)]!).slice(manyDays ? 0 : 6)}
          </span>
        ))}
      </div>
    </figure>
  );
}
