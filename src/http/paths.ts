/**
 * How a name gets into a request's path. A proxy that strips a prefix, as nginx does, decodes `%2F` and resolves the
 * result, so that a job named `eu/settle` is not found and one named `a/triggers/b` reaches another route. Such a name
 * goes in the query, which proxies leave alone, with a placeholder in the path. The dashboard uses this file too.
 */
export const PATH_FIELD = /:(\w+)/g;

export const IN_QUERY = "-";

/** The path and query for a route's `pattern`. `textOf` gives each of its fields, and `query` holds the others. */
export function pathAndQuery(pattern: string, textOf: (field: string) => string, query: string[][] = []): string {
  const search = new URLSearchParams(query as [string, string][]);
  const path = pattern.replace(PATH_FIELD, (_match, field: string) => {
    const text = textOf(field);
    // Some proxies take a backslash for a slash.
    if (!/[/\\]/.test(text)) return encodeURIComponent(text);
    search.append(field, text);
    return IN_QUERY;
  });
  return search.size > 0 ? `${path}?${search.toString()}` : path;
}
