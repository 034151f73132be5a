# Run with: npx carillon dev examples/tasks.ts --jobs examples/jobs.yaml
calendars:
  holidays: { dates: [2027-10-01, 2027-10-02] }
jobs:
  - name: settle
    group: billing
    executor: billing
    task: report
    data: { region: east }
    timeout: 10m
    retry: { maxAttempts: 3, backoff: 10s }
    triggers:
      - cron: "0 0 0,2,4 * * ?"
        timeZone: Asia/Shanghai
        exclude: [holidays]
  - name: after-sync
    task: hello
    triggers:
      - dependsOn: [sync]
