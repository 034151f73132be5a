export interface CodeBlock {
  /** What follows the opening fence, such as "ts" or "ts fragment". */
  info: string;
  code: string;
  line: number;
}

const FENCE = /^( *)```(.*)\n([^]*?)^\1```$/gm;

export function codeBlocks(markdown: string): CodeBlock[] {
  return [...markdown.matchAll(FENCE)].map((match) => ({
    info: match[2].trim(),
    code: match[3].replace(new RegExp(`^${match[1]}`, "gm"), ""),
    line: markdown.slice(0, match.index).split("\n").length,
  }));
}

export const proseOf = (markdown: string): string => markdown.replace(FENCE, "");
