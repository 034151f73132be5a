import { type ReactNode, useState } from "react";
import { Brand, LanguageChoice } from "../app/rail.js";
import { useStore } from "../app/store.js";
import { signIn, signOutReason } from "../app/token.js";
import { t } from "../app/words.js";
import { Check, Text } from "../ui/fields.js";
import { Notice } from "../ui/page.js";

export function SignIn(): ReactNode {
  const [secret, setSecret] = useState<string>();
  const [remember, setRemember] = useState(false);
  const reason = useStore(signOutReason);
  return (
    <main className="sign-in">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          signIn(secret!.trim(), remember);
        }}
      >
        <Brand />
        <h1>{t("Sign in", "登录")}</h1>
        {reason && <Notice tone="bad">{reason}</Notice>}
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
        <LanguageChoice />
      </form>
    </main>
  );
}
