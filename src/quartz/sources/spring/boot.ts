/** Reads `spring.quartz.*` and `spring.datasource.*`, from which Spring Boot makes its SchedulerFactoryBean. */
import type { Properties, Setting } from "../../../files/properties.js";
import { faultAt } from "../../../files/text.js";
import { suggest } from "../../../model/validate.js";
import { parseDuration } from "../../../time/duration.js";
import type { ImportNote } from "../../model.js";
import type { Login, SpringSettings } from "../settings.js";
import { booleanOf, optional } from "../values.js";
import { fillPlaceholders } from "./placeholders.js";

/** Boot takes `job-store-type`, `jobStoreType` and `JOB_STORE_TYPE` for one key. */
export const relaxed = (key: string): string => key.toLowerCase().replace(/[-_]/g, "");

const PREFIX = "spring.quartz.";
const READ = ["job-store-type", "scheduler-name", "auto-startup", "startup-delay"];
/** Where the common pools have their login. What one leaves out comes from the last, which is Boot's own. */
const DATA_SOURCES = ["hikari.", "druid.master.", "druid.", ""].map((pool) => `spring.datasource.${pool}`);

/** Boot's durations are `45s`, `PT45S`, or a number of milliseconds. It passes whole seconds on. */
const secondsOf = optional(({ value }) => {
  const text = /^\d+$/.test(value) ? `${value}ms` : value.toLowerCase().replace(/^p(\d+d)?t?/, "$1");
  return Math.floor(parseDuration(text) / 1000);
});

class BootProperties {
  private readonly byKey: Properties;

  constructor(
    private readonly all: Properties,
    private readonly notes: ImportNote[],
  ) {
    this.byKey = new Map([...all].map(([key, setting]) => [relaxed(key), setting]));
  }

  /** Filled on first use, so that an unfilled password stops nothing that does not need it. */
  filled(setting: Setting): Setting {
    const fill = (): string => fillPlaceholders(setting, this.all, this.notes).value;
    return {
      where: setting.where,
      get value() {
        return fill();
      },
    };
  }

  get(key: string): Setting | undefined {
    const found = this.byKey.get(relaxed(key));
    return found?.value ? this.filled(found) : undefined;
  }

  login(): Login {
    const first = (...names: string[]): Setting | undefined =>
      DATA_SOURCES.flatMap((prefix) => names.map((name) => this.get(prefix + name))).find(Boolean);
    return { url: first("jdbc-url", "url"), user: first("username"), password: first("password") };
  }
}

/** The login of the application's own data source, which Spring hands to Quartz. */
export const bootLogin = (all: Properties, notes: ImportNote[]): Login => new BootProperties(all, notes).login();

const ownSettings = (all: Properties): [string, Setting][] =>
  [...all].filter(([key]) => relaxed(key).startsWith(PREFIX));

/** Boot makes a scheduler only where the application has none, and otherwise its settings for one do nothing. */
export function noteIdleSettings(all: Properties, notes: ImportNote[]): void {
  const [[, first] = []] = ownSettings(all);
  if (!first) return;
  const reason = "as Boot applies them only where the application has no SchedulerFactoryBean of its own";
  notes.push({ text: `${first.where}: the settings under ${PREFIX}* are left out, ${reason}` });
}

/** Undefined if nothing is set under `spring.quartz`. */
export function readBoot(all: Properties, notes: ImportNote[]): SpringSettings | undefined {
  const own = ownSettings(all);
  if (own.length === 0) return undefined;
  const boot = new BootProperties(all, notes);
  const properties: Properties = new Map();
  const unused: string[] = [];
  for (const [key, setting] of own) {
    const name = key.slice(PREFIX.length);
    const quartzKey = /^properties([.[].*)/i.exec(name)?.[1]?.replace(/\.?\[([^\]]*)\]/g, ".$1");
    if (quartzKey) properties.set(quartzKey.slice(1), boot.filled(setting));
    else if (!READ.some((each) => relaxed(each) === relaxed(name))) unused.push(name + suggest(name, READ));
  }
  if (unused.length > 0) notes.push({ text: `settings of ${PREFIX}* that are not carried over: ${unused.join(", ")}` });

  const store = boot.get(`${PREFIX}job-store-type`);
  if (store && !/^(?:jdbc|memory)$/i.test(store.value)) {
    throw faultAt(store.where, `job-store-type is "${store.value}", and must be jdbc or memory`);
  }
  return {
    properties,
    lacksFile: false,
    name: boot.get(`${PREFIX}scheduler-name`)?.value,
    beanName: "quartzScheduler",
    hasOwnThreads: false,
    autoStartup: booleanOf(boot.get(`${PREFIX}auto-startup`)),
    startupDelay: secondsOf(boot.get(`${PREFIX}startup-delay`)),
    dataSource: store?.value.toLowerCase() === "jdbc" ? () => boot.login() : undefined,
  };
}
