/** The wait after `failures` failures in a row: it doubles up to `cap`, less up to a fifth at random to break step. */
export function backoff(failures: number, first: number, cap: number): number {
  const full = Math.min(cap, first * 2 ** Math.min(failures - 1, 40));
  return Math.round(full * (1 - Math.random() / 5));
}
