instruction: Exporting a floor plan fails with a division by zero when the centre of one of the rooms
  is computed. The plans open correctly in the drawing program that made them. Please get the export to
  report the right area and centre for each room.
kind: misleading
