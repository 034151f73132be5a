import type { Dispatch } from "../link/messages.js";
import type { Answer, Ask, Question, Reply } from "../link/questions.js";

/** Where an attempt's questions go: the link that has claimed its shard, while there is one. */
export interface QuestionRoute {
  readonly link: { send(message: Ask): void } | undefined;
}

/** The questions of one attempt that no node has answered yet. */
export class OpenQuestions {
  private readonly open = new Map<number, { ask: Ask; resolve: (reply: Reply) => void }>();
  private serial = 0;

  constructor(
    private readonly dispatch: Dispatch,
    private readonly route: QuestionRoute,
  ) {}

  ask(question: Question): Promise<Reply> {
    const { id, shard, fence } = this.dispatch;
    const ask: Ask = { type: "ask", id, shard, fence, serial: ++this.serial, ...question };
    return new Promise((resolve) => {
      this.open.set(ask.serial, { ask, resolve });
      this.route.link?.send(ask);
    });
  }

  /** For when the shard has been claimed anew, since whoever was asked before may never answer. */
  askAgain(): void {
    for (const { ask } of this.open.values()) this.route.link?.send(ask);
  }

  /** For when the attempt has ended without its task, which must not be left waiting. */
  giveUp(): void {
    for (const { resolve } of this.open.values()) resolve({ superseded: true });
    this.open.clear();
  }

  hear(answer: Answer): void {
    this.open.get(answer.serial)?.resolve(answer);
    this.open.delete(answer.serial);
  }
}
