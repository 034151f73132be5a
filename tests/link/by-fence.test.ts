import fc from "fast-check";
import { expect, test } from "vitest";
import { ByFence } from "../../src/link/by-fence.js";

test("holds what a Map would, in order of fence, however fences come and go", () => {
  const fences = fc.array(fc.integer({ min: 2 ** 32, max: 2 ** 32 + 90 }), { minLength: 200, maxLength: 600 });
  fc.assert(
    fc.property(fences, (steps) => {
      const list = new ByFence<{ step: number }>();
      const model = new Map<number, { step: number }>();
      steps.forEach((fence, step) => {
        if (list.get(fence) !== model.get(fence)) expect.fail(`at step ${step}`);
        if (model.delete(fence)) {
          list.delete(fence);
          list.delete(fence);
        } else {
          model.set(fence, { step });
          list.add(fence, model.get(fence)!);
        }
      });
      expect(list.values()).toEqual([...model].sort(([a], [b]) => a - b).map(([, item]) => item));
    }),
    { seed: 1, numRuns: 50 },
  );
});
