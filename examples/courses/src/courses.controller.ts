import {
  Body,
  Controller,
  Delete,
  Get,
  NotFoundException,
  Param,
  ParseIntPipe,
  Post,
} from '@nestjs/common';
import { CacheService } from 'nestjs-breakwater-core';
import { CoursesService } from './courses.service';
import { type NewCourse, newCourse, text } from './input';

@Controller()
export class CoursesController {
  constructor(
    private readonly courses: CoursesService,
    private readonly cache: CacheService,
  ) {}

  @Get('lessons/:id')
  findLesson(@Param('id', ParseIntPipe) id: number): Promise<unknown> {
    return orNotFound(this.courses.findLesson(id));
  }

  @Get('courses/:id')
  find(@Param('id', ParseIntPipe) id: number): Promise<unknown> {
    return orNotFound(this.courses.find(id));
  }

  @Get('topics/:topic')
  list(@Param('topic', { schema: text }) topic: string): Promise<unknown> {
    return this.courses.list(topic);
  }

  /** Each cached method's hits and misses, and what it depends on. In a real app, put this behind a login. */
  @Get('cache')
  explain(): unknown {
    return this.cache.explain();
  }

  @Post('courses')
  create(@Body({ schema: newCourse }) course: NewCourse): Promise<unknown> {
    return this.courses.create(course);
  }

  @Post('courses/:id/bookings')
  book(
    @Param('id', ParseIntPipe) id: number,
    @Body('student', { schema: text }) student: string,
  ): Promise<unknown> {
    return this.courses.book(id, student);
  }

  @Delete('courses/:id')
  remove(@Param('id', ParseIntPipe) id: number): Promise<unknown> {
    return this.courses.remove(id);
  }
}

async function orNotFound<T>(finding: Promise<T | null>): Promise<T> {
  const found = await finding;
  if (!found) throw new NotFoundException();
  return found;
}
