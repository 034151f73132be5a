/**
 * The scheduler's English, and its Chinese. The first that fits is used. `{}` stands for text that is kept as it is, and
 * `{*}` for text that is translated in turn; the Chinese has them as `$1`, `$2` and so on. A test fails when the English
 * is no longer in the source.
 */
export type Phrases = [english: string, chinese: string][];
