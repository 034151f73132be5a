import { type ReactNode, useState } from "react";
import { refusal, signIn } from "../app/credential.js";
import { Brand, LanguageChoice } from "../app/rail.js";
import { SIGN_IN } from "../app/server.js";
import { useStore } from "../app/store.js";
import { t } from "../app/words.js";
import { Check, Text } from "../ui/fields.js";
import { Notice } from "../ui/page.js";

function TokenForm(): ReactNode {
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
        autoFocus
        value={secret}
        onChange={setSecret}
      />
      <Check
        label={t("Stay signed in on this computer", "在这台电脑上保持登录")}
        value={remember}
        onChange={setRemember}
      />
      <button className="primary">{t("Sign in", "登录")}</button>
      <p className="faint">
        {t("No token? An admin can make one with ", "没有令牌？管理员可以这样创建：")}
        <code>carillon tokens create</code>
      </p>
    </form>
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
        {reason && <Notice tone="bad">{reason}</Notice>}
        {problem && (
          <Notice tone="bad">
            <span>{problem}</span>
            <span>{t("This page keeps trying.", "本页会继续尝试。")}</span>
          </Notice>
        )}
        {inApplication ? <ApplicationLogin unreachable={problem !== undefined} /> : <TokenForm />}
        <LanguageChoice />
      </div>
    </main>
  );
}
