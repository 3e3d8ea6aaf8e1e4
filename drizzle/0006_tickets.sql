ALTER TABLE "replicas" ADD COLUMN "ticket_from" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "replicas" ADD COLUMN "ticket" jsonb;--> statement-breakpoint
ALTER TABLE "replicas" ADD COLUMN "renewal" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "replicas" ADD COLUMN "format" integer DEFAULT 0 NOT NULL;