/** What the page knows of the server that sent it. */
import type { SignInMethod } from "../../src/http/sign-in-method.js";

/** Ends in a slash, which the page's own address may lack. This script is in the folder `assets` below it. */
export const ROOT = import.meta.url.replace(/assets\/[^/]*$/, "");

export const SIGN_IN = JSON.parse(
  decodeURIComponent(document.querySelector<HTMLMetaElement>("meta[name=sign-in]")!.content),
) as SignInMethod;
