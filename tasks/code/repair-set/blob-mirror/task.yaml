instruction: Restoring a backup fails with "blob is missing from every mirror", yet operations can see
  the blob in the archive. Small files restore without trouble. Please make restores work for everything
  that we have stored.
kind: misleading
