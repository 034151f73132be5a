import { type ReactNode, useState } from "react";
import type { SignOnFailure } from "../../src/http/sign-in-method.js";
import { refusal, signIn } from "../app/credential.js";
import { Brand, LanguageChoice } from "../app/rail.js";
import { useHash } from "../app/route.js";
import { SIGN_IN } from "../app/server.js";
import { signOnFailure } from "../app/sign-in-link.js";
import { useStore } from "../app/store.js";
import { errorText, t } from "../app/words.js";
import { Check, Text } from "../ui/fields.js";
import { Notice } from "../ui/page.js";

function TokenForm({ first }: { first: boolean }): ReactNode {
  const [secret, setSecret] = useState<string>();
  const [remember, setRemember] = useState(false);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        signIn(secret!.trim(), remember);
      }}
    >
      <Text
        label={t("Token", "令牌")}
        type="password"
        pattern="\s*[!-~]+\s*"
        required
        autoFocus={first}
        value={secret}
        onChange={setSecret}
      />
      <Check
        label={t("Stay signed in on this computer", "在这台电脑上保持登录")}
        value={remember}
        onChange={setRemember}
      />
      <button className={first ? "primary" : undefined}>{t("Sign in", "登录")}</button>
      <p className="faint">
        {t("No token? An admin can make one with ", "没有令牌？管理员可以这样创建：")}
        <code>carillon tokens create</code>
      </p>
    </form>
  );
}

function explainFailure(failure: string): string | undefined {
  const words: Record<SignOnFailure, string> = {
    "not-allowed": t(
      "Your account has not been given access. Ask an admin, or use another account.",
      "你的账号未获授权。请联系管理员，或换一个账号。",
    ),
    refused: t("The sign-in was cancelled, or the provider refused it.", "登录已取消，或被身份提供方拒绝。"),
    expired: t(
      "The sign-in took too long, or was begun in another browser. Try again.",
      "登录超时，或是在另一个浏览器中发起的。请重试。",
    ),
    failed: t("The sign-in failed. The scheduler's log has the cause.", "登录失败。原因见调度器的日志。"),
  };
  return new Map(Object.entries(words)).get(failure);
}

function ProviderLogin({ url }: { url: string }): ReactNode {
  const failure = useStore(signOnFailure);
  const explained = failure && explainFailure(failure);
  // Otherwise the provider would send the same account straight back.
  const again = failure === "not-allowed" || failure === "refused";
  const query = new URLSearchParams({ to: useHash(), ...(again && { again: "" }) });
  return (
    <>
      {explained && <Notice tone="bad">{explained}</Notice>}
      <a className="button primary" href={`${url}sso/sign-in?${query.toString()}`}>
        {t("Sign in with single sign-on", "通过单点登录进入")}
      </a>
      <details>
        <summary>{t("Use a token", "使用令牌")}</summary>
        <TokenForm first={false} />
      </details>
    </>
  );
}

/** Loading the page again lets the application send the visitor to its own login. */
function ApplicationLogin({ unreachable }: { unreachable: boolean }): ReactNode {
  return (
    <>
      {!unreachable && (
        <p>
          {t(
            "You are not signed in to the application, or your account may not use this page.",
            "你尚未登录该应用，或你的账号无权使用此页面。",
          )}
        </p>
      )}
      <button className="primary" onClick={() => location.reload()}>
        {t("Try again", "重试")}
      </button>
    </>
  );
}

/** `problem` is why the scheduler has not said who is signed in. */
export function SignIn({ problem }: { problem?: string }): ReactNode {
  const reason = useStore(refusal);
  const inApplication = SIGN_IN.by === "application";
  return (
    <main className="sign-in">
      <div>
        <Brand />
        <h1>{inApplication ? t("No access", "无法访问") : t("Sign in", "登录")}</h1>
        {reason && <Notice tone="bad">{errorText(reason)}</Notice>}
        {problem && (
          <Notice tone="bad">
            <span>{errorText(problem)}</span>
            <span>{t("This page keeps trying.", "本页会继续尝试。")}</span>
          </Notice>
        )}
        {inApplication && <ApplicationLogin unreachable={problem !== undefined} />}
        {SIGN_IN.by === "provider" && <ProviderLogin url={SIGN_IN.url} />}
        {SIGN_IN.by === "token" && <TokenForm first />}
        <LanguageChoice />
      </div>
    </main>
  );
}
