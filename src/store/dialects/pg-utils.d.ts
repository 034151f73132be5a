/** The driver exports this module, but its published types leave it out. */
declare module "pg/lib/utils.js" {
  const utils: { prepareValue: (value: unknown) => Buffer | string | null };
  export default utils;
}
