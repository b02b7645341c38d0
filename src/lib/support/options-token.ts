/**
 * Injects the checked options of `forRoot`. Each class declares the type of the part that it reads.
 */
export const BREAKWATER_OPTIONS = Symbol('BreakwaterOptions');
