import 'reflect-metadata';

// Tests touch only servers that they started, whatever the developer's shell points at.
for (const name of Object.keys(process.env)) {
  if (/^(DATABASE|REDIS)_/.test(name)) delete process.env[name];
}
