import { isUnavailable } from './errors.js';

// The example on Prisma is tested with its real errors.
it.each([
  ['57P01', true],
  ['23505', false],
])(
  "reads PostgreSQL's %s inside an error of Sequelize, and of no other class",
  (code, isOutage) => {
    const parent = Object.assign(new Error(), { code, severity: 'ERROR' });
    const wrapped = (name) => Object.assign(new Error(), { name, parent });

    expect(isUnavailable(wrapped('SequelizeDatabaseError'))).toBe(isOutage);
    expect(isUnavailable(wrapped('Error'))).toBe(false);
  },
);
