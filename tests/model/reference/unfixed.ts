/** Known faults that the model allows for until they are fixed. */
export const isUnfixed = (_fault: "reopened" | "triggerless") => true;
