/**
 * Answers the questions of running attempts. Steps are written beside the firing loop and not in its batches, so work
 * that has none pays nothing for them. The fence in the run's row guards each write, whichever node makes it.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { Ask, Question, Reply } from "../../link/questions.js";
import { CarillonError, messageOf } from "../../model/errors.js";
import { validate } from "../../model/validate.js";
import { gathered } from "../../operations/calls/gather.js";
import type { Services } from "../../operations/calls/operation.js";
import { backoff } from "../../runtime/backoff.js";
import { knownTaskLimits } from "../../store/limits/known-tasks.js";
import type { Peer } from "../executors/peer.js";
import type { Amendment, AmendmentOutcome } from "../firing/planning/amendments.js";
import { listSteps, readResults } from "./read.js";
import { addressSchema, questionSchema } from "./schema.js";
import { type AttemptWrite, writeSteps } from "./write.js";

const WRITES_PER_TRANSACTION = 200;
/** A write that makes more runs than this has a transaction of its own. */
const FEW_RUNS = 10;

const REPLIES: Record<AmendmentOutcome, Reply> = {
  stored: {},
  first: { steps: [] },
  refused: { error: "the database refused it" },
  superseded: { superseded: true },
};

export class Answerer {
  private readonly writeWithOthers = gathered(WRITES_PER_TRANSACTION, (writes: AttemptWrite[]) => this.write(writes));
  /** Large writes go one at a time, so that many parents cannot take all of the store's connections. */
  private largeWrites: Promise<unknown> = Promise.resolve();

  /** `amend` hands an amendment to the firing loop. */
  constructor(
    private readonly services: Services,
    private readonly amend: (peer: Peer, amendment: Amendment) => void,
  ) {}

  /** Throws if the message cannot even be answered. */
  hear(peer: Peer, message: Ask): void {
    const { id, shard, fence, serial } = validate(addressSchema, message);
    const answer = (reply: Reply): void => peer.send({ type: "answer", shard, fence, serial, ...reply });
    const answerWith = (work: () => Promise<Reply | undefined>): void =>
      void this.persist(peer, work).then((reply) => reply && answer(reply));
    let question: Question;
    try {
      question = validate(questionSchema, message);
    } catch (error) {
      return answer({ error: messageOf(error) });
    }

    const { db, now } = this.services;
    if (question.op === "state") {
      this.amend(peer, { id, shard, fence, state: question.state, settle: (outcome) => answer(REPLIES[outcome]) });
    } else if (question.op === "list") {
      const settle = (outcome: AmendmentOutcome): void =>
        outcome === "stored" ? answerWith(() => listSteps(db, id, now())) : answer(REPLIES[outcome]);
      this.amend(peer, { id, shard, fence, state: undefined, settle });
    } else if (question.op === "results") {
      const key = { run_id: id, step: question.step, ordinal: question.from };
      // In a transaction PostgreSQL keeps to the index, whatever the table's statistics say.
      answerWith(() => db.transaction((tx) => readResults(tx, key)));
    } else {
      const write = { id, fence, write: question };
      answerWith(() => this.writeInTurn(write));
    }
  }

  /** Tries until there is a reply. It gives up when the link closes, as the executor then asks again after the next claim. */
  private async persist(peer: Peer, work: () => Promise<Reply | undefined>): Promise<Reply | undefined> {
    const { channel } = peer;
    for (let tries = 1; peer.channel === channel; tries++) {
      const reply = await work().catch((error: unknown) => {
        if (this.services.db.causeOf(error) !== "refusal") return undefined;
        return { error: error instanceof CarillonError ? error.message : `the store failed: ${messageOf(error)}` };
      });
      if (reply) return reply;
      await sleep(backoff(tries, 2, 500), undefined, { ref: false });
    }
    return undefined;
  }

  private async writeInTurn(each: AttemptWrite): Promise<Reply | undefined> {
    const isLarge = "runs" in each.write && each.write.runs.length > FEW_RUNS;
    if (!isLarge) return this.writeWithOthers(this.services.db, "", each);
    const written = this.largeWrites.then(() => this.write([each]));
    this.largeWrites = written.catch(() => {});
    return (await written)[0];
  }

  private async write(writes: AttemptWrite[]): Promise<(Reply | undefined)[]> {
    const { services } = this;
    const runs = writes.reduce((sum, { write }) => sum + ("runs" in write ? write.runs.length : 0), 0);
    const taskLimits = await knownTaskLimits(services.db, runs, runs > 0);
    const replies = await services.db.transaction((tx) => writeSteps(tx, writes, services.now(), taskLimits), {
      patient: false,
    });
    if (writes.some(({ write }) => "runs" in write)) services.written("now");
    return replies;
  }
}
