import { createHandler } from "carillon/http";
import { redirect } from "next/navigation";
import { client } from "../../../carillon.js";
import { currentUser } from "../../../login.js";

const handler = createHandler(client, {
  basePath: "/ops",
  async authenticate() {
    const user = (await currentUser()) ?? redirect("/login");
    return user.isStaff ? { name: user.email, role: "operator" } : null;
  },
});

export { handler as GET, handler as POST, handler as PUT, handler as DELETE };
