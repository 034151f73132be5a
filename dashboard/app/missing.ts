import type { UseQueryResult } from "@tanstack/react-query";
import { useState } from "react";

/** Whether the last answer was that there is no such thing. The query itself keeps older data, and forgets its error. */
export function useIsMissing(query: UseQueryResult): boolean {
  const [wasMissing, setWasMissing] = useState(false);
  const isMissing = query.error?.code === "not-found" || (wasMissing && !query.isSuccess);
  if (isMissing !== wasMissing) setWasMissing(isMissing);
  return isMissing;
}
