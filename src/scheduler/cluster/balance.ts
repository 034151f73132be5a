import type { ShardRow } from "../../store/tables.js";

/**
 * The moves that `self` should make toward an even share among `members`: taking free shards, and giving away its
 * surplus. Every node works out the same whole plan and carries out only its own part, so they rarely collide.
 */
export function planMoves(shards: ShardRow[], members: string[], self: string): ShardRow[] {
  const held = new Map<string | null, ShardRow[]>([...members, null].map((id) => [id, []]));
  for (const shard of shards) if (!held.get(shard.owner)?.push(shard)) held.set(shard.owner, [shard]);

  const ranked = members.toSorted();
  const share = (id: string | null): number => {
    const rank = ranked.indexOf(id!);
    return rank < 0 ? 0 : Math.floor(shards.length / ranked.length) + Number(rank < shards.length % ranked.length);
  };
  const openings = ranked.flatMap((id) => Array<string>(Math.max(0, share(id) - held.get(id)!.length)).fill(id));
  const spare = shards.filter((shard) => held.get(shard.owner)!.indexOf(shard) >= share(shard.owner));
  // Free shards go first: nobody fires them meanwhile.
  spare.sort((a, b) => Number(b.owner === null) - Number(a.owner === null));

  return spare.flatMap((shard, i) => {
    const owner = openings[i] ?? null;
    return shard.owner === self || (shard.owner === null && owner === self) ? [{ ...shard, owner }] : [];
  });
}
