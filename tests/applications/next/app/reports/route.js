import { client, report } from "../../carillon.js";

export async function POST(request) {
  return Response.json(await client.runs.schedule(report, { data: await request.json() }));
}
