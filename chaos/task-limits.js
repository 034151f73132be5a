// By task. Both the tasks and the checker are given these.
export const TASK_LIMITS = {
  limited: [
    { concurrency: 2, by: "tenant" },
    { name: "shared", concurrency: 5 },
  ],
};
