/** `npm run reference` */
import { writeFileSync } from "node:fs";
import { referencePages } from "./pages.js";

for (const [path, text] of referencePages()) writeFileSync(path, text);
