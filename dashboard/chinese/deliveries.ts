import type { Phrases } from "./phrases.js";

/** Why a message, a test or a heartbeat did not reach its destination. */
export const DELIVERY_FAILURES: Phrases = [
  ["no answer in {} s", "$1 秒内没有响应"],
  ["the connection failed ({})", "连接失败（$1）"],
  ["{*} ({})", "$1（$2）"],
  ["{*}; redirects are not followed", "$1；不会跟随重定向"],
  ["it answered with status {}", "对方返回了状态 $1"],
  ["the scheduler stopped during the attempt", "调度器在发送过程中停止了"],
  ["its destination is gone", "其告警目标已不存在"],
  // Chat
  ["its answer is not one that {} gives; check the URL", "响应不是 $1 的格式；请检查 URL"],
  ["it refused the message", "对方拒绝了该消息"],
  ["the URL is wrong, or its robot is removed or turned off", "URL 有误，或机器人已被移除或停用"],
  ["it does not allow what the message says", "对方不允许该消息的内容"],
  ["the robot has sent too many messages", "机器人发送消息过于频繁"],
  ["the channel does not exist", "频道不存在"],
  ["the channel is archived", "频道已归档"],
  ["the workspace forbids this webhook to post", "工作区禁止该 Webhook 发送消息"],
  ["the robot's secret, keyword or list of IP addresses does not match", "机器人的密钥、关键词或 IP 白名单不匹配"],
  [
    "the robot's secret does not match, or this host's clock is an hour out",
    "机器人的密钥不匹配，或本机时钟偏差超过一小时",
  ],
  ["this host is not in the robot's list of IP addresses", "本机不在机器人的 IP 白名单中"],
  ['the message lacks the robot{}s keyword; add "Carillon" as one', "消息不含机器人的关键词；请添加关键词“Carillon”"],
  // Email
  ["the mail server refused the user or password", "邮件服务器拒绝了用户名或密码"],
  ["the mail server refused the sender or the recipients", "邮件服务器拒绝了发件人或收件人"],
  ["the mail server did not take the message", "邮件服务器没有接收该消息"],
  ["the mail server refused {} of the recipients; the others have it", "邮件服务器拒绝了 $1 位收件人；其他人已收到"],
  [
    "the mail server has not taken it for {} of the recipients; the others have it",
    "邮件服务器暂未接收发给 $1 位收件人的邮件；其他人已收到",
  ],
  [
    "the connection to the mail server broke, or could not be secured with a trusted certificate",
    "与邮件服务器的连接中断，或无法用受信任的证书加密",
  ],
];
