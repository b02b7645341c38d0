import { type ArgumentsHost, Catch, ConflictException } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { QueryFailedError } from 'typeorm';

/** Answers 409 when a write breaks a unique key or a foreign key. */
@Catch(QueryFailedError)
export class ConflictFilter extends BaseExceptionFilter {
  catch(error: QueryFailedError<Error & { sqlState?: string }>, host: ArgumentsHost): void {
    const breaksConstraint = error.driverError.sqlState === '23000';
    super.catch(breaksConstraint ? new ConflictException() : error, host);
  }
}
