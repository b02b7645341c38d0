/** A class without its private members. A stand-in that implements it cannot miss a new method. */
export type Public<Class> = { [Name in keyof Class]: Class[Name] };
