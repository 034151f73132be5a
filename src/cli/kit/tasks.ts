import { findAccount } from "../../executor/command-user.js";
import type { Task } from "../../executor/task.js";
import { loadTasksFile, type TasksFile } from "../../executor/tasks-file.js";
import { CarillonError, messageOf } from "../../model/errors.js";
import type { Logger } from "../../runtime/logger.js";

const isCommandsFile = (path: string): boolean => /\.(?:ya?ml|jsonc?)$/i.test(path);

async function loadCommands(path: string, logger: Logger): Promise<Task[]> {
  if (!isCommandsFile(path))
    throw new CarillonError("invalid", `${path}: each file after the first must be a commands file, in YAML or JSON`);
  const { tasks, users } = await (await import("../../files/commands-file.js")).readCommandsFile(path);
  // Only a warning, since one user that has been removed must not stop all the host's other commands.
  for (const user of users) {
    await findAccount(user).catch((error: unknown) =>
      logger.warn({ user }, `${messageOf(error)}, so the commands that name that user will fail`),
    );
  }
  return tasks;
}

/** Loads a tasks file, or a commands file if its name ends as one does, and adds the commands of any further files. */
export async function loadTasks(path: string, logger: Logger, further: string[] = []): Promise<TasksFile> {
  const file: TasksFile = isCommandsFile(path)
    ? { tasks: await loadCommands(path, logger), middleware: [], context: undefined }
    : await loadTasksFile(path);
  for (const each of further) file.tasks = file.tasks.concat(await loadCommands(each, logger));
  return file;
}
