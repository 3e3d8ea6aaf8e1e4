ALTER TABLE "tables" ADD COLUMN "reason" jsonb;--> statement-breakpoint
ALTER TABLE "tables" ADD COLUMN "reason_note" text;--> statement-breakpoint
-- A replica of format 5 writes "note" alone, and may go on doing so while the replicas roll.
CREATE FUNCTION "reason_from_note"() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
	collision text := substring(NEW.note FROM '^it differs only by case from (.*)$');
	escaped text := substring(NEW.note FROM '^it was moved or copied from under rule (.*)$');
	stuck text := substring(NEW.note FROM '^its columns were changed in a way that rule (.*) cannot follow$');
BEGIN
	NEW.reason := CASE
		WHEN NEW.note IS NULL THEN NULL
		WHEN NEW.note = 'its location overlaps the files of another table'
			THEN jsonb_build_object('code', 'overlapping')
		WHEN NEW.note = 'it was registered with trino.run-as-owner, and not by an engine'
			THEN jsonb_build_object('code', 'forged_owner')
		WHEN collision IS NOT NULL
			THEN jsonb_build_object('code', 'case_collision', 'name', collision)
		WHEN escaped IS NOT NULL
			THEN jsonb_build_object('code', 'escaped_rules', 'rules', string_to_array(escaped, ' and rule '))
		WHEN stuck IS NOT NULL
			THEN jsonb_build_object('code', 'changed_columns', 'rules', string_to_array(stuck, ' and rule '))
		ELSE jsonb_build_object('code', 'unrecognized', 'text', NEW.note)
	END;
	NEW.reason_note := NEW.note;
	RETURN NEW;
END
$$;--> statement-breakpoint
CREATE TRIGGER "reason_from_note" BEFORE INSERT OR UPDATE ON "tables" FOR EACH ROW
	WHEN (NEW.note IS DISTINCT FROM NEW.reason_note) EXECUTE FUNCTION "reason_from_note"();--> statement-breakpoint
UPDATE "tables" SET "note" = "note" WHERE "note" IS NOT NULL;
