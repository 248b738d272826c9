"""Files and frames to records: tables, helpdesk exports, chat logs and transcripts."""
