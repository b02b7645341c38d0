import { isAbsolute } from 'node:path';

/** `@nestjs/common/constants.js` gives `@nestjs/common`. A file of ours gives nothing. */
export function packageOf(specifier) {
  if (specifier.startsWith('.') || isAbsolute(specifier)) return undefined;
  return specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
}
