import { findAccount } from "../../executor/command-user.js";
import { loadTasksFile, type TasksFile } from "../../executor/tasks-file.js";
import { messageOf } from "../../model/errors.js";
import type { Logger } from "../../runtime/logger.js";

/** Loads a tasks file, or a commands file if its name ends as one does. */
export async function loadTasks(path: string, logger: Logger): Promise<TasksFile> {
  if (!/\.(?:ya?ml|jsonc?)$/i.test(path)) return loadTasksFile(path);
  const { tasks, users } = await (await import("../../files/commands-file.js")).readCommandsFile(path);
  // Only a warning, since one user that has been removed must not stop all the host's other commands.
  for (const user of users) {
    await findAccount(user).catch((error: unknown) =>
      logger.warn({ user }, `${messageOf(error)}, so the commands that name that user will fail`),
    );
  }
  return { tasks, middleware: [], context: undefined };
}
