import { cookies } from "next/headers";

/** Stands for an application's own login: the cookie `user` says who is there. */
export async function currentUser() {
  const name = (await cookies()).get("user")?.value;
  return name && { email: `${name}@example.com`, isStaff: name === "ada" };
}
