import { Body, Controller, Delete, Get, Param, ParseIntPipe, Post } from '@nestjs/common';
import { Cached, CacheService } from 'nestjs-breakwater-core';
import { courseCache, lessonCache } from './caches';
import { CoursesService } from './courses.service';
import { type NewCourse, newCourse, text } from './input';

@Controller()
export class CoursesController {
  constructor(
    private readonly courses: CoursesService,
    private readonly cache: CacheService,
  ) {}

  @Get('lessons/:id')
  @Cached(lessonCache)
  findLesson(@Param('id', ParseIntPipe) id: number): Promise<unknown> {
    return this.cache.get(lessonCache, id);
  }

  @Get('courses/:id')
  @Cached(courseCache)
  find(@Param('id', ParseIntPipe) id: number): Promise<unknown> {
    return this.cache.get(courseCache, id);
  }

  @Get('topics/:topic')
  list(@Param('topic', { schema: text }) topic: string): Promise<unknown> {
    return this.courses.list(topic);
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
