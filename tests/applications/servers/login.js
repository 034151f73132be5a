/** Stands for an application's own login: the cookie `user` says who is there. */
export function userOf(cookies = "") {
  const name = /\buser=(\w+)/.exec(cookies)?.[1];
  return name && { email: `${name}@example.com`, isStaff: name === "ada" };
}
