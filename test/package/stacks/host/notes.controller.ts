import { once } from 'node:events';
import { Body, Controller, Get, Param, Post, Put } from '@nestjs/common';
import { Cached, Locked, Locks, Throttle } from 'nestjs-breakwater-core';
import { noteCache } from './caches.js';
import type { Note } from './data-source.js';
import { NotesService } from './notes.service.js';

@Controller()
export class NotesController {
  constructor(
    private readonly notes: NotesService,
    private readonly locks: Locks,
  ) {}

  @Get('notes/:id')
  @Cached(noteCache)
  @Throttle('plenty')
  find(): void {}

  @Put('notes/:id')
  @Locked('note')
  save(@Param('id') id: string, @Body() body: Omit<Note, 'id'>): Promise<void> {
    return this.notes.save({ ...body, id: Number(id) });
  }

  /** Takes the note's lock, and keeps it until the app stops. */
  @Post('notes/:id/hold')
  hold(@Param('id') id: string): Promise<void> {
    return new Promise((taken, refused) => {
      const keep = (signal: AbortSignal): Promise<unknown> => {
        taken();
        return once(signal, 'abort');
      };
      this.locks.withLock('note', id, keep).catch(refused);
    });
  }

  @Get('topics/:name')
  topic(@Param('name') name: string): Promise<object> {
    return this.notes.topic(name);
  }

  @Post('topics/:name')
  addTopic(@Param('name') name: string): Promise<void> {
    return this.notes.addTopic(name);
  }

  @Put('topics/:name')
  saveTopic(@Param('name') name: string): Promise<void> {
    return this.notes.saveTopic(name);
  }

  @Get('scarce')
  @Throttle('scarce')
  scarce(): void {}
}
