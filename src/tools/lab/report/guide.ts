import { readFileSync } from 'node:fs';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { Marked } from 'marked';
import { escape } from '../format.js';
import { PACKAGE_ROOT } from '../../rig/index.js';
import { htmlDocument } from './document.js';

/** The package ships this folder and its charts, so an installed lab finds them too. */
const GUIDE = 'docs/guide';
const WITHIN_GUIDE = /^([\w-]+\.md)?(#.*)?$/;

const markdown = new Marked({
  renderer: {
    // The anchors that the guide's own links expect.
    heading({ depth, text, tokens }) {
      const id = text
        .toLowerCase()
        .replaceAll(' ', '-')
        .replace(/[^\w-]/g, '');
      return `<h${depth} id="${id}">${this.parser.parseInline(tokens)}</h${depth}>\n`;
    },
    link({ href, tokens }) {
      const words = this.parser.parseInline(tokens);
      if (URL.canParse(href)) return false;
      if (WITHIN_GUIDE.test(href))
        return `<a href="${escape(href.replace('.md', '.html'))}">${words}</a>`;
      // The source and the other docs are not beside the report, so the file is only named.
      const [file] = posix.join(GUIDE, href).split('#');
      return `${words} <small>(${escape(file!)})</small>`;
    },
    image({ href, text }) {
      const svg = readFileSync(join(PACKAGE_ROOT, GUIDE, href), 'base64');
      return `<img alt="${escape(text)}" src="data:image/svg+xml;base64,${svg}">`;
    },
  },
});

/** Writes the guide as web pages, so that the report's links work wherever its folder is taken. */
export async function writeGuide(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  const pages = (await readdir(join(PACKAGE_ROOT, GUIDE))).filter((name) => name.endsWith('.md'));
  for (const name of pages) {
    const source = readFileSync(join(PACKAGE_ROOT, GUIDE, name), 'utf8');
    const title = /^# (.*)/.exec(source)![1]!;
    const body = `<p><a href="../report.html">Back to the lab’s report</a></p>
<article>${markdown.parse(source, { async: false })}</article>`;
    await writeFile(join(folder, name.replace('.md', '.html')), htmlDocument(title, body));
  }
}
