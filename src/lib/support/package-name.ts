/** What the host imports us as. The build of `nestjs-breakwater-core` puts its own name here. */
export const PACKAGE_NAME: string = 'nestjs-breakwater';
