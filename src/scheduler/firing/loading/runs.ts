import { isRunId } from "../../../model/ids.js";
import { comparePositions, type LanePosition, positionAt } from "../../../model/lane.js";
import { LIMITS } from "../../../model/limits.js";
import type { RunNotice } from "../../../store/changes.js";
import type { Database } from "../../../store/database.js";
import {
  type LaneEntry,
  type LaneRead,
  mostLanesPerRead,
  readFromLanes,
  readLanesAfter,
  readWholeLanes,
} from "../../../store/runs/lanes.js";
import { measureOpenRuns, readOpenRuns } from "../../../store/runs/open.js";
import type { Session } from "../../../store/session.js";
import type { OpenRunRow } from "../../../store/tables.js";
import { type Lane, type LaneBound, type Lanes, weightOf } from "../cache/lanes.js";

/** The most that one page reads, in runs and in their weight. */
const RUNS_PER_PAGE = 4000;
const WEIGHT_PER_PAGE = 8_000_000;
const ENTRIES_PER_DISCOVERY = 1000;
const SHORT_LANES_PER_PAGE = 2000;

export interface RunCacheContents {
  shards: ReadonlyMap<number, unknown>;
  runsById: ReadonlyMap<string, unknown>;
  lanes: Pick<Lanes, "wanted" | "share" | "get" | "admits" | "hasPlaceFor">;
}

export interface LoadedRuns {
  rows: OpenRunRow[];
  /** Where each lane's uncached runs begin, once `rows` are cached. */
  bounds: LaneBound[];
}

/** The runs that one page is to read. */
class Selection {
  readonly ids = new Set<string>();
  readonly bounds = new Map<string, LanePosition | undefined>();
  private weight = 0;

  get isFull(): boolean {
    return this.ids.size >= RUNS_PER_PAGE || this.weight >= WEIGHT_PER_PAGE;
  }

  add(id: string, weight: number): void {
    this.ids.add(id);
    this.weight += weight;
  }

  leaveInStore(lane: string, position: LanePosition): void {
    const next = this.bounds.get(lane);
    if (!next || comparePositions(position, next) < 0) this.bounds.set(lane, position);
  }
}

/**
 * Reads the pending runs that the cache should have. It learns of them in three ways: a change row names a few; a lane
 * with room is read on from where it stopped; and after gaining shards it discovers the front of every lane.
 */
export class RunLoader {
  /** The runs that change rows have named, by id. */
  private readonly named = new Map<string, RunNotice>();
  /** The last lane that discovery has seen; undefined once it has seen them all. */
  private discoveredThrough: string | undefined = "";

  constructor(
    private readonly db: Database,
    private readonly cache: RunCacheContents,
  ) {}

  get isBehind(): boolean {
    return this.discoveredThrough !== undefined || this.named.size > 0 || this.cache.lanes.wanted.size > 0;
  }

  rediscover(): void {
    this.discoveredThrough = "";
  }

  /** Takes in a change row's news of one run. Returns its lane's bound, if the run is left in the store for now. */
  note(notice: RunNotice, horizon: number): [string, LanePosition] | undefined {
    const [id, wakeAt, lane] = notice;
    if (typeof id !== "string" || !isRunId(id) || !Number.isSafeInteger(wakeAt)) return undefined;
    if (wakeAt > horizon) return lane === undefined ? undefined : [lane, positionAt(wakeAt)];
    // A run that is named twice has been flagged or rewritten, and only its row says where it stands.
    if (this.named.has(id)) this.named.set(id, [id, wakeAt]);
    else if (lane === undefined || this.cache.lanes.admits(lane, positionAt(wakeAt))) this.named.set(id, notice);
    return undefined;
  }

  async readPage(horizon: number): Promise<LoadedRuns> {
    const page = new Selection();
    if (this.discoveredThrough !== undefined || this.cache.lanes.wanted.size > 0) {
      // In a transaction PostgreSQL keeps to the index, whatever the table's statistics say.
      const { lanes, through } = await this.db.transaction((tx) => this.readLanes(tx));
      this.discoveredThrough = through;
      for (const lane of lanes) this.select(page, lane, horizon);
    }
    await this.measureNamed();
    // After the lanes, for which firing may be waiting.
    for (const [id, wakeAt, lane, size = LIMITS.data] of this.named.values()) {
      if (page.isFull) break;
      if (lane === undefined || this.cache.lanes.hasPlaceFor(lane)) page.add(id, weightOf({ size }));
      else page.leaveInStore(lane, positionAt(wakeAt));
      this.named.delete(id);
    }
    return { rows: await readOpenRuns(this.db, [...page.ids]), bounds: [...page.bounds] };
  }

  /** The notice of a flagged run has no size. Taken to be as large as can be, only a few such runs would fit a page. */
  private async measureNamed(): Promise<void> {
    const ids: string[] = [];
    let looks = RUNS_PER_PAGE;
    for (const [id, , , size] of this.named.values()) {
      if (size === undefined) ids.push(id);
      if (--looks === 0) break;
    }
    if (ids.length * weightOf({ size: LIMITS.data }) <= WEIGHT_PER_PAGE) return;
    const sizes = await measureOpenRuns(this.db, ids);
    for (const id of ids) {
      const [, wakeAt, lane] = this.named.get(id)!;
      this.named.set(id, [id, wakeAt, lane, sizes.get(id) ?? 0]);
    }
  }

  /** Gives the lanes that have been read, and how far discovery has then come. */
  private async readLanes(tx: Session): Promise<{ lanes: LaneStretch[]; through: string | undefined }> {
    const short = await this.readShortLanes(tx);
    const wanted: Lane[] = [];
    const most = mostLanesPerRead(tx);
    for (const lane of this.cache.lanes.wanted) {
      if (wanted.length === most) break;
      if (!short.has(lane.name)) wanted.push(lane);
    }
    const reads = wanted.map((lane) => this.nextRead(lane, wanted.length));
    const read = await readFromLanes(tx, reads, [...this.cache.shards.keys()]);
    const lanes = reads.map(({ lane: name, size }, i) => ({
      name,
      entries: read[i]!,
      isWhole: read[i]!.length < size,
    }));
    // Last, so that lanes which are being refilled are not kept out of the page.
    lanes.push(...short.values());
    if (this.discoveredThrough === undefined) return { lanes, through: undefined };

    const entries = await readLanesAfter(tx, this.discoveredThrough, ENTRIES_PER_DISCOVERY);
    const through = entries[ENTRIES_PER_DISCOVERY - 1]?.lane;
    const found = new Map<string, LaneStretch>();
    for (const entry of entries) {
      const { lane: name } = entry;
      if (!found.get(name)?.entries.push(entry)) found.set(name, { name, entries: [entry], isWhole: name !== through });
    }
    // Discovery reads a lane from its start, so it knows better than a read from where the lane stopped.
    return { lanes: [...lanes.filter(({ name }) => !found.has(name)), ...found.values()], through };
  }

  /** Where there are very many keys, most have a run or two. One statement reads those, where `readFromLanes` may need one for each. */
  private async readShortLanes(tx: Session): Promise<Map<string, LaneStretch>> {
    const names: string[] = [];
    for (const { name, rotation, hasHadRuns } of this.cache.lanes.wanted)
      if (rotation && !hasHadRuns && names.push(name) === SHORT_LANES_PER_PAGE) break;
    const entries = names.length > 0 ? await readWholeLanes(tx, names, RUNS_PER_PAGE) : [];
    const cutAt = entries[RUNS_PER_PAGE - 1]?.lane;
    const whole = names.filter((name) => cutAt === undefined || name < cutAt);
    const stretches = new Map(whole.map((name): [string, LaneStretch] => [name, { name, entries: [], isWhole: true }]));
    for (const entry of entries) stretches.get(entry.lane)?.entries.push(entry);
    return stretches;
  }

  private nextRead(lane: Lane, lanesInPage: number): LaneRead {
    const usualWeight = lane.runs.size > 0 ? lane.weight / lane.runs.size : weightOf({ size: 0 });
    const room = Math.min((this.cache.lanes.share - lane.weight) / usualWeight, RUNS_PER_PAGE / lanesInPage);
    // One more than can be taken, which says where the next read begins.
    return { lane: lane.name, ...lane.next!, size: Math.max(1, Math.ceil(room)) + 1 };
  }

  /** Takes the lane's runs in order, for as long as they are near and there is room. */
  private select(page: Selection, { name, entries, isWhole }: LaneStretch, horizon: number): void {
    const { shards, runsById, lanes } = this.cache;
    const share = lanes.hasPlaceFor(name) ? lanes.share : 0;
    let weight = lanes.get(name)?.weight ?? 0;
    const next = entries.find((run, i) => {
      if (!isWhole && i === entries.length - 1) return true;
      if (!shards.has(run.shard) || runsById.has(run.id)) return false;
      if (run.wake_at > horizon || page.isFull || weight >= share) return true;
      page.add(run.id, weightOf(run));
      weight += weightOf(run);
      return false;
    });
    page.bounds.set(name, next);
  }
}

/** Consecutive runs of one lane. */
interface LaneStretch {
  name: string;
  entries: LaneEntry[];
  /** It reaches the lane's end. */
  isWhole: boolean;
}
