// The rules of the layout, which `npm run lint` checks. An import of a type counts as an import.

/** Matches the files of the packages named. */
const packages = (...names) => `(^|/)node_modules/(@types/)?(${names.join('|')})/`;

const ORMS_AND_DRIVERS = packages('typeorm', '@nestjs/typeorm', 'mysql2', 'mariadb', 'pg');
const DRAWING = '^src/tools/lab/(charts/render-chart|report/page)\\.ts$';

/** A folder of the library may import from itself and from the folders below it, and no other. */
function layer(folder, below) {
  return {
    name: `${folder}-imports-only-lower-layers`,
    comment: `src/lib/${folder} may import only from: ${[folder, ...below].join(', ')}.`,
    from: { path: `^src/lib/${folder}/` },
    to: { path: '^src/', pathNot: `^src/lib/(${[folder, ...below].join('|')})/` },
  };
}

const RULES = [
  {
    name: 'no-cycle',
    comment: 'Files in a cycle cannot be read one after the other.',
    from: {},
    to: { circular: true },
  },
  layer('support', []),
  layer('stores', ['support']),
  layer('core', ['stores', 'support']),
  {
    name: 'library-stands-alone',
    comment: 'The library is also packed without the service and the tools.',
    from: { path: '^src/lib/' },
    to: { path: '^src/', pathNot: '^src/lib/' },
  },
  {
    name: 'service-needs-no-tools',
    comment: 'The tools start and test the service. The service does not know them.',
    from: { path: '^src/service/' },
    to: { path: '^src/tools/' },
  },
  {
    name: 'charts-are-loaded-late',
    comment:
      'These packages are large. Load the lab’s page with import(), when it is time to draw.',
    from: { pathNot: DRAWING },
    to: { path: [DRAWING, packages('@observablehq/plot', 'linkedom')], dynamic: false },
  },
  {
    name: 'core-knows-no-database-driver',
    comment: 'The core reaches the database only through src/lib/stores.',
    from: { path: '^src/lib/core/' },
    to: { path: ORMS_AND_DRIVERS },
  },
  {
    name: 'only-stores-load-a-driver',
    comment: 'An app may not have this package. Import only its types, or go through the stores.',
    from: { path: '^src/lib/', pathNot: '^src/lib/stores/database/' },
    to: { path: ORMS_AND_DRIVERS, dependencyTypesNot: ['type-only', 'type-import'] },
  },
  {
    // .oxlintrc.json refuses the guards and interceptors of @nestjs/common, which it sees by name.
    name: 'core-knows-no-http',
    comment: 'The core and the stores work the same under a route, a job or a plain call.',
    from: { path: '^src/lib/(core|stores)/' },
    to: { path: packages('@nestjs/core', '@nestjs/platform-[^/]+', 'fastify', 'express') },
  },
];

export default {
  forbidden: RULES.map((rule) => ({ ...rule, severity: 'error' })),
  options: {
    tsPreCompilationDeps: true,
    exclude: '\\.spec\\.ts$',
    doNotFollow: 'node_modules',
    skipAnalysisNotInRules: true,
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'require', 'node', 'default', 'types'],
    },
  },
};
