import { chromium, type BrowserContextOptions, type Page } from 'playwright-core';
import { findPrograms, searchFolders } from '../../src/tools/launcher/programs.js';
import { atEndOfFile } from './cleanup.js';

const [executablePath] = findPrograms(
  ['chromium', 'chromium-browser', 'google-chrome'],
  searchFolders(),
);

/** `describe`, or `describe.skip` where no Chromium is installed. */
export const describeInBrowser = executablePath ? describe : describe.skip;

export interface WatchedPage {
  page: Page;
  /** Uncaught errors, and whatever the console reported as one, such as a breach of the CSP. */
  errors: string[];
  /** Every URL that the page asked for. */
  requests: string[];
}

let launched: ReturnType<typeof chromium.launch> | undefined;

/** A page with cookies and storage of its own, in one browser per test file. */
export async function freshPage(options?: BrowserContextOptions): Promise<WatchedPage> {
  if (!launched) {
    launched = chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
    atEndOfFile(async () => (await launched)?.close());
  }
  const page = await (await launched).newPage(options);
  const errors: string[] = [];
  const requests: string[] = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('request', (request) => requests.push(request.url()));
  return { page, errors, requests };
}

/** Whether the page is wider than its window, so that a reader would have to scroll sideways. */
export function overflowsSideways(page: Page): Promise<boolean> {
  return page.evaluate('document.documentElement.scrollWidth > window.innerWidth');
}
