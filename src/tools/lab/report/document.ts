import { escape } from '../format.js';
import { PAGE_STYLE } from './page.style.js';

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
