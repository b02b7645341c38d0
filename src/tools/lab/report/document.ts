import { escape } from '../format.js';

/** What the report and the guide's pages have around their content. `body` is HTML. */
export function htmlDocument(title: string, body: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escape(title)}</title>
<style>${PAGE_STYLE}</style>
<main>
${body}
</main>
</html>
`;
}

const PAGE_STYLE = `
:root { color-scheme: light dark; --page: #f7f8fa; --ink: #1f2933; --faint: #5c6773;
  --rule: #e2e6ea; --good: #125ea3; --bad: #b8400f }
@media (prefers-color-scheme: dark) {
  :root { --page: #0d1117; --ink: #e6edf3; --faint: #9ba7b4; --rule: #2d3642;
    --good: #58adff; --bad: #ff8a55 }
}
body { margin: 0; background: var(--page); color: var(--ink); overflow-wrap: break-word;
  font: 15px/1.55 system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif }
main { max-width: 760px; margin: auto; padding: 32px 14px 64px }
h1 { margin: 0; font-size: 30px; letter-spacing: -0.02em }
h2 { margin: 56px 0 8px; font-size: 21px; line-height: 1.3 }
a { color: var(--good) }
.lead { margin: 4px 0 16px; font-size: 17px }
summary, details p, .facts dt, small { color: var(--faint) }
nav ol, .checks { margin: 0; padding: 0; list-style: none }
nav li { display: flex; gap: 10px; align-items: baseline; justify-content: space-between;
  padding: 6px 0; border-top: 1px solid var(--rule) }
nav a { color: inherit; text-decoration: none }
nav a:hover { text-decoration: underline }
.checks p { margin: 2px 0 12px }
.badge { display: inline-block; flex: none; padding: 0 9px; border: 1px solid; border-radius: 99px;
  font-size: 12px }
.good { color: var(--good) }
.bad { color: var(--bad); font-weight: 600 }
figure { margin: 16px 0 }
.chart, img { display: block; max-width: 100%; height: auto }
h2 small, nav small { font: 13px ui-monospace, monospace; white-space: nowrap }
.rerun { padding-left: 12px; border-left: 3px solid var(--bad) }
.rerun code { display: block; margin-top: 4px; font-size: 13px }
.words, details { font-size: 14px }
.words div { margin: 6px 0 }
.words dt, .words dd { display: inline }
.words dt { font-weight: 600 }
.facts { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: 4px 18px }
dd { margin: 0 }
summary { cursor: pointer }
pre, .scrolls, article table { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 6px 0 6px 12px; border-bottom: 1px solid var(--rule); text-align: right }
th[scope=row] { padding-left: 0; text-align: left; font-weight: 400 }
th small { display: block }
section pre { white-space: pre-wrap }
article pre { padding: 10px; border: 1px solid var(--rule); border-radius: 8px }
article pre, article code { font-size: 13px }
article :not(pre) > code { padding: 1px 4px; border-radius: 4px; background: var(--rule) }
article table { display: block }
article th, article td { padding: 6px 12px 6px 0; text-align: left; vertical-align: top }
`;
